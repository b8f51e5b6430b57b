"""Streams, events and graphs, with CUDA's rules about capture."""

import random
import threading
from graphlib import TopologicalSorter


class Event:
    def __init__(self, block=False, disable_timing=False, interprocess=False):
        self.after = None


class Graph:
    """Runs its nodes in any order that their dependencies allow."""

    def __init__(self, gpu, needs):
        self._gpu, self.needs = gpu, needs

    def launch(self, stream=None):
        assert stream is self._gpu.cuda.Stream.null
        stream.submit(self._run)

    def _run(self):
        self._gpu.counts["graph launches"] += 1
        choose = random.Random(self._gpu.counts["graph launches"])
        sorter, ready = TopologicalSorter(self.needs), []
        sorter.prepare()
        while sorter.is_active():
            ready += sorter.get_ready()
            work = ready.pop(choose.randrange(len(ready)))
            work()
            sorter.done(work)


class Stream:
    """The default stream works at once. Any other may only capture."""

    def __init__(self, gpu, null=False, non_blocking=False):
        assert null or non_blocking, "a blocking stream's capture is spoilt by the default stream"
        self._gpu = gpu
        self.ptr = 0 if null else 0x7F0000000000 + 16 * len(gpu.streams)
        gpu.streams[self.ptr] = self
        self._last = None  # while capturing, the nodes that the next one must wait for
        self.pending = []
        self._draining = threading.Lock()  # no waiter may leave while another finishes its copy

    def use(self):
        self._gpu.current_stream.set(self)

    def submit(self, work):
        if self._last is not None:
            self._gpu.capture[work], self._last = self._last, {work}
        else:
            assert self.ptr == 0, "work was sent down a side stream that is not capturing"
            self._gpu.refuse_in_capture("using the default stream")
            work()

    def synchronize(self):
        self._gpu.refuse_in_capture("waiting")
        self._gpu.counts["waits"] += 1
        with self._draining:
            while self.pending:
                self.pending.pop(0)()
        assert not self._gpu.pool.complaints, self._gpu.pool.complaints.pop()

    def record(self, event=None):
        assert self._last is not None
        event.after = self._last
        return event

    def wait_event(self, event):
        self._last = (self._last or set()) | event.after

    def begin_capture(self, mode=None):
        assert self.ptr != 0, "the default stream cannot capture"
        assert self._gpu.capture is None, "the lanes are shared, so captures must take turns"
        self._gpu.capturing_thread = threading.get_ident()
        self._gpu.capture, self._last = {}, set()

    def end_capture(self):
        needs, last, self._gpu.capture = self._gpu.capture, self._last, None
        self._gpu.capturing_thread = None
        for stream in self._gpu.streams.values():
            stream._last = None
        if set(needs) != last.union(*needs.values()):
            raise RuntimeError("cudaErrorStreamCaptureUnjoined")
        self._gpu.counts["captures"] += 1
        return Graph(self._gpu, needs)
