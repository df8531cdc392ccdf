"""Notes when the GPU ends whatever may be a step: an optimizer's update, an outermost module's call, a graph's replay.

CUDA events tell that without making the host wait. This runs in the user's interpreter, which need not have warphouse.
"""

from importlib import import_module
from time import perf_counter
from typing import Any


class Marks:
    def __init__(self) -> None:
        self._torch = import_module("torch")
        self._events: list[tuple[str, int, Any, Any, float]] = []
        self._has_updated = False

    def install(self) -> None:
        torch = self._torch
        call_module, replay_graph = torch.nn.Module.__call__, torch.cuda.CUDAGraph.replay
        is_compiling = torch.compiler.is_compiling
        is_nested = False

        # A nested module costs only this one test. PyTorch's own global hooks would put each on its slow path.
        def call(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            nonlocal is_nested
            if is_nested or is_compiling():
                return call_module(module, *args, **kwargs)
            is_nested = True
            try:
                result = call_module(module, *args, **kwargs)
            finally:
                is_nested = False
            mark("module", module)
            return result

        def replay(graph: Any) -> None:
            replay_graph(graph)
            if not is_nested:
                mark("graph", graph)

        def update(optimizer: Any, *_: object) -> None:
            if not is_compiling():
                mark("optimizer", optimizer)

        # Dynamo notes Module.__call__ when it is imported, and traces a module the usual way only while that stays.
        torch.nn.Module.__call__ = call
        torch.cuda.CUDAGraph.replay = replay
        mark = torch.compiler.disable(self._mark)
        # Were these compiled, all modules would share one function's limit on recompiling.
        for function in (call, replay, update):
            import_module("torch._dynamo.eval_frame").skip_code(function.__code__)
        import_module("torch.optim.optimizer").register_optimizer_step_post_hook(update)

    def _stream(self, what: str, owner: Any) -> Any:
        """The stream that has the owner's work, or None if it gets no mark."""
        cuda = self._torch.cuda
        if what == "graph":
            return cuda.current_stream()
        if what == "optimizer":
            parameters = (each for group in owner.param_groups for each in group["params"])
        elif self._has_updated and self._torch.is_grad_enabled():
            return None  # The updates already mark training steps.
        else:
            parameters = self._torch.nn.Module.parameters(owner)
        parameter = next(parameters, None)
        return cuda.current_stream(parameter.device) if parameter is not None and parameter.is_cuda else None

    def _mark(self, what: str, owner: Any) -> None:
        began = perf_counter()
        cuda = self._torch.cuda
        if not cuda.is_initialized():  # So it is in a data loader's forked worker, too.
            return
        stream = self._stream(what, owner)
        if stream is None or cuda.is_current_stream_capturing():
            return
        event = cuda.Event(enable_timing=True)
        event.record(stream)
        self._has_updated |= what == "optimizer"
        self._events.append((what, id(owner), stream, event, perf_counter() - began))

    def read(self) -> list[tuple[str, int, float, float]]:
        """Each mark's kind, its owner, its time since its GPU's first mark, and the host's time to make it, in ms."""
        marks = []
        latest: dict[Any, tuple[Any, float]] = {}
        for what, owner, stream, event, cost_s in self._events:
            event.synchronize()
            # Times are single-precision floats, so each is taken from the event before it.
            before, before_ms = latest.get(stream.device, (event, 0.0))
            end_ms = before_ms + before.elapsed_time(event)
            latest[stream.device] = (event, end_ms)
            marks.append((what, owner, end_ms, cost_s * 1000))
        return marks
