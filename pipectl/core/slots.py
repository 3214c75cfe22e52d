"""Who starts next. It has no clock, disk or process: work goes in, and comes out when there is room for it."""

import heapq
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Generic, TypeVar

Work = TypeVar("Work")
Rank = tuple[int, int]  # lower starts first
Demand = tuple[str, int, tuple[tuple[str, float], ...]]  # a pool of job slots, how many of them, and resources


class SlotQueue(Generic[Work]):
    def __init__(self, batch_limit: Callable[[Work], int], batch_together: Callable[[Work, Work], bool]) -> None:
        self.capacities: dict[str, float] = {}
        self._batch_limit = batch_limit
        self._batch_together = batch_together
        self._waiting: dict[Demand, list[tuple[Rank, int, deque[Work]]]] = defaultdict(list)
        self._latest: tuple[Rank, Demand, deque[Work]] | None = None  # a loop's items join one line, not the heap
        self._slots_used: dict[str, int] = defaultdict(int)
        self._resources_used: dict[str, float] = defaultdict(float)
        self._arrival = count()

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, work: Work, rank: Rank, demand: Demand) -> None:
        latest = self._latest
        if latest and latest[0] is rank and latest[1] is demand and latest[2]:
            latest[2].append(work)
        else:
            self._latest = rank, demand, deque([work])
            heapq.heappush(self._waiting[demand], (rank, next(self._arrival), self._latest[2]))

    def clear(self) -> list[Work]:
        waiting, self._waiting, self._latest = self._waiting, defaultdict(list), None
        return [work for heap in waiting.values() for _, _, line in sorted(heap) for work in line]

    def take(self, slots: Mapping[str, int]) -> Iterator[tuple[Demand, list[Work]]]:
        """Batches that fit now, best first. Each holds its demand until `release`."""
        while self._waiting and (demand := self._next(slots)):
            self._hold(demand, 1)
            heap = self._waiting[demand]
            line = heap[0][2]
            fair_share = -(-(len(line) + len(heap) - 1) // slots[demand[0]])
            batch = [first := line.popleft()]
            for _ in range(min(self._batch_limit(first), fair_share) - 1):
                if not line:
                    heapq.heappop(heap)
                    line = heap[0][2]
                if not self._batch_together(first, line[0]):
                    break
                batch.append(line.popleft())
            if not line:
                heapq.heappop(heap)
            if not heap:
                del self._waiting[demand]
            yield demand, batch

    def release(self, demand: Demand) -> None:
        self._hold(demand, -1)

    def _hold(self, demand: Demand, sign: int) -> None:
        pool, cpus, resources = demand
        self._slots_used[pool] += sign * cpus
        for name, amount in resources:
            self._resources_used[name] += sign * amount

    def _next(self, slots: Mapping[str, int]) -> Demand | None:
        # What the best waiting work lacks is kept for it, or a stream of small tasks would starve a large one.
        kept_pools: set[str] = set()
        kept_resources: set[str] = set()
        waiting = self._waiting
        for demand in sorted(waiting, key=lambda demand: waiting[demand][0][:2]) if len(waiting) > 1 else waiting:
            pool, cpus, resources = demand
            lacking = [
                name
                for name, amount in resources
                if name in kept_resources or self._resources_used[name] + amount > self.capacities[name] + 1e-9
            ]
            if lacking:
                kept_resources.update(lacking)
            elif pool in kept_pools or self._slots_used[pool] + min(cpus, slots[pool] or 1) > slots[pool]:
                kept_pools.add(pool)
                kept_resources.update(name for name, _ in resources)
            else:
                return demand
        return None
