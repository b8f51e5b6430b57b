"""Explaining one training step of the default Shakespeare GPT, and of an LSTM."""

import pyneuro as pn
import pyneuro.nn.functional as F


def prepare():
    pn.set_backend("cython")
    pn.manual_seed(0)


class ExplainGPT:
    def setup(self):
        prepare()
        self.model, self.ids = pn.models.GPT(65), pn.randint(0, 65, (12, 65))
        self.time_recording()

    def time_recording(self):
        self.model.zero_grad()
        with pn.explain() as self.trace:
            self.logits = self.model(self.ids[:, :-1])
            F.cross_entropy(self.logits.flatten(0, 1), self.ids[:, 1:].flatten()).backward()

    def time_why_a_logit(self):
        str(self.trace.why(self.logits, (11, 63, 5)))

    def time_why_a_weights_gradient(self):
        str(self.trace.why(self.model.blocks[0].expand.weight.grad, (3, 5)))

    def time_why_a_gains_gradient(self):
        str(self.trace.why(self.model.final_norm.weight.grad, 3))

    def time_why_the_tied_embeddings_gradient_and_both_its_shares(self):
        why = self.trace.why(self.model.head.weight.grad, (3, 5))
        str(why), str(why.why(0)), str(why.why(1))

    def time_why_a_keys_gradient(self):
        str(self.trace.filter(kernel="attention_backward")[0].why("grad_k", (1, 2, 0, 4)))


class ExplainLSTM:
    number = 1  # a step remembers the gradients that it carried, so each sample starts afresh

    def setup(self):
        prepare()
        layer = pn.nn.LSTM(256, 256)
        with pn.explain() as self.trace:
            self.states, _ = layer(pn.randn(64, 32, 256))
            self.states.sum().backward()

    def time_why_a_state(self):
        str(self.trace.why(self.states, (63, 3, 5)))

    def time_why_a_gradient_at_the_first_step_in_time(self):
        str(self.trace.filter(kernel="lstm_scan_backward")[0].why("grad_state", (3, 5)))
