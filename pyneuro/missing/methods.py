"""The members of PyTorch's classes that ours may lack. One that exists here is left alone."""

_TENSOR = """
    H absolute acos acosh addbmm addmm addmv addr adjoint aminmax angle apply arccos arccosh arcsin
    arcsinh arctan arctan2 arctanh argwhere as_strided as_strided_scatter as_subclass asin asinh
    atan atan2 atanh baddbmm bfloat16 bitwise_left_shift bitwise_not bitwise_right_shift byte cauchy
    ccol_indices cdouble cfloat chalf char cholesky cholesky_inverse cholesky_solve coalesce
    col_indices conj conj_physical const_data_ptr copysign corrcoef cos cosh cov cross crow_indices
    cummax cummin cumprod cumsum deg2rad dense_dim dequantize det diag_embed diagflat
    diagonal_scatter diff digamma dim_order dist divide dsplit eig eq erf erfc erfinv exp2 expm1
    exponential fix fliplr flipud float_power fmax fmin fmod frac frexp gcd ge geometric geqrf ger
    get_device grad_dtype greater greater_equal gt half hardshrink hash_tensor heaviside hsplit
    hypot i0 igamma igammac imag index index_add index_copy index_put index_reduce indices inner int
    int_repr inverse ipu is_coalesced is_complex is_conj is_distributed is_inference is_ipu is_maia
    is_meta is_mkldnn is_mps is_mtia is_neg is_nested is_nonzero is_pinned is_quantized is_same_size
    is_set_to is_shared is_signed is_sparse is_sparse_csr is_vulkan is_xla is_xpu isneginf isposinf
    isreal istft itemsize kron kthvalue layout lcm ldexp le less less_equal lgamma log10 log1p log2
    log_normal logaddexp logaddexp2 logcumsumexp logdet logical_and logical_not logical_or
    logical_xor logit lstsq lt lu lu_solve mH map map2 masked_scatter matrix_exp matrix_power mode
    module_load msort mtia multiply mvlgamma name nan_to_num nanmean nanmedian nanquantile nansum
    narrow_copy ne negative new_empty_strided nextafter nonzero_static not_equal orgqr ormqr
    output_nr pinverse polygamma positive prelu put q_per_channel_axis q_per_channel_scales
    q_per_channel_zero_points q_scale q_zero_point qr qscheme quantile rad2deg ravel real reciprocal
    record_stream register_post_accumulate_grad_hook reinforce renorm resize resize_as
    resize_as_sparse resolve_conj resolve_neg retains_grad rot90 row_indices rsqrt scatter_reduce
    select_scatter set sgn share_memory short signbit sin sinc sinh slice_inverse slice_scatter
    slogdet smm solve sparse_dim sparse_mask sparse_resize sparse_resize_and_clear split_with_sizes
    square sspaddmm stft storage storage_offset storage_type subtract sum_to_size svd swapaxes
    swapdims symeig take take_along_dim tan tensor_split to_dense to_mkldnn to_padded_tensor
    to_sparse to_sparse_bsc to_sparse_bsr to_sparse_coo to_sparse_csc to_sparse_csr triangular_solve
    true_divide trunc unique_consecutive unsafe_chunk unsafe_split unsafe_split_with_sizes
    untyped_storage values vdot volatile vsplit xlogy xpu
"""
_MODULE = """
    bfloat16 compile half ipu mtia register_backward_hook
    register_full_backward_hook register_full_backward_pre_hook register_load_state_dict_post_hook
    register_load_state_dict_pre_hook register_state_dict_post_hook register_state_dict_pre_hook
    set_submodule share_memory to_empty type xpu
"""

TENSOR_METHODS = [name + ending for name in _TENSOR.split() for ending in ("", "_")]
MODULE_METHODS = _MODULE.split()
