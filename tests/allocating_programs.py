"""Plays small programs against an allocator that gives each block a segment, and saves its snapshot."""

import pickle

MB = 2**20
TORCH = "/env/lib/python3.12/site-packages/torch/"
CALL = (TORCH + "nn/modules/module.py", 1790, "_call_impl")


def line(number):
    return [("train.py", number, "<module>")]


def layer(number, called_at=20):
    return [*line(called_at), CALL, ("net.py", number, "forward")]


WEIGHTS = [*line(5), (TORCH + "nn/modules/module.py", 934, "_apply")]
UPDATE = [*line(23), (TORCH + "optim/optimizer.py", 500, "wrapper"), (TORCH + "optim/sgd.py", 120, "step")]


class Program:
    def __init__(self, expandable=False):
        self.expandable = expandable
        self.events, self.live = [], {}
        self.next_address = 2**40

    def _note(self, action, size, stack, **more):
        frames = [{"filename": file, "line": number, "name": name} for file, number, name in reversed(stack)]
        time_us = 1000 * (len(self.events) + 1)
        self.events.append({"action": action, "size": size, "stream": 0, "time_us": time_us, "frames": frames} | more)
        return frames

    def allocate(self, megabytes, stack, hole=0):
        """`hole` is the megabytes that stay free in the block's segment."""
        address, size, total = self.next_address, megabytes * MB, (megabytes + hole) * MB
        self.next_address += 2 * total
        self._note("segment_alloc", total, stack, addr=address)
        self.live[address] = (size, total, self._note("alloc", size, stack, addr=address))
        return address

    def release(self, *addresses):
        for address in addresses:
            size, total, _ = self.live.pop(address)
            self._note("free_requested", size, [], addr=address)
            self._note("free_completed", size, [], addr=address)
            self._note("segment_free", total, [], addr=address)

    def fail(self, megabytes, stack, device_free):
        self._note("oom", megabytes * MB, stack, device_free=device_free * MB)

    def build(self):
        """Four layers of 10 MB, each with a temporary of its initialisation."""
        for _ in range(4):
            self.allocate(10, WEIGHTS)
            self.release(self.allocate(2, line(4)))

    def forward(self, saves=True):
        """Four layers keep 20 MB each, or only the last one's output remains."""
        held = [self.allocate(4, layer(1))]
        for _ in range(4):
            scratch = self.allocate(6, layer(2))
            held.append(self.allocate(20, layer(3)))
            self.release(scratch)
            if not saves:
                self.release(held.pop(0))
        return held

    def train(self, steps, after=lambda: None):
        """The peak, from the second step on, comes as the first layer's gradient is made."""
        for step in range(steps):
            batch = self.allocate(2, line(19))
            activations, gradients = self.forward(), []
            for _ in range(4):
                scratch = self.allocate(30, [])
                gradients.append(self.allocate(10, []))
                self.release(scratch, activations.pop())
            self.release(batch, *activations)
            for _ in range(4):
                if step == 0:
                    self.allocate(10, UPDATE)
                self.release(self.allocate(8, UPDATE))
            self.release(*gradients)
            after()

    def _segment(self, address, size, total, frames):
        blocks = [{"address": address, "size": size, "requested_size": size, "state": "active_allocated"}]
        if total > size:
            blocks.append({"address": address + size, "size": total - size, "requested_size": 0, "state": "inactive"})
        return {
            "device": 0,
            "address": address,
            "total_size": total,
            "allocated_size": size,
            "active_size": size,
            "stream": 0,
            "segment_type": "large",
            "segment_pool_id": (0, 0),
            "is_expandable": self.expandable,
            "blocks": [block | {"frames": frames if block["requested_size"] else []} for block in blocks],
        }

    def save(self, folder, last_events=None):
        snapshot = {
            "segments": [self._segment(address, *block) for address, block in self.live.items()],
            "device_traces": [self.events[-last_events:] if last_events else self.events],
            "allocator_settings": {"expandable_segments": self.expandable},
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "memory.pickle").write_bytes(pickle.dumps(snapshot))


def leaking(steps=5):
    """Line 25 keeps 16 MB in each step."""
    program = Program()
    program.build()
    program.train(steps, after=lambda: program.allocate(16, line(25)))
    return program
