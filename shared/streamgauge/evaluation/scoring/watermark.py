"""The stream's event-time clock, which one record cannot move.

A record within a hundredth of the wait of the clock advances it at once. An event that is further ahead is
held, with all that follow it, until enough later records confirm or contradict the jump.
"""

import numpy as np
from numpy.typing import NDArray

from streamgauge.arrays import Bools, Flags, Ints
from streamgauge.kernel import inline, kernel
from streamgauge.schema.blocks import NO_TIME, format_time
from streamgauge.schema.messages import MessageBlock, Notice, Rejection, StageOutput, to_microseconds
from streamgauge.serialization import State

QUORUM = 10  # records that confirm or contradict a jump
MAX_LOOKAHEAD = 1_000  # records, since those with no time or an old one do neither
_DAY = 86_400_000_000
_ACCEPTED, _MISDATED, _GAP = range(3)
# The clock, its last step, and the current run of labels that are ahead of it. Stored by position.
_STATE = np.dtype([(name, np.int64) for name in ("clock", "step", "run_length", "run_start")])


class Watermark:
    def __init__(self) -> None:
        self._state = np.array([(NO_TIME, 0, 0, 0)], _STATE)
        self.misdated_count = 0
        self.held: list[MessageBlock] = []

    def process(self, wait: int, *blocks: MessageBlock, is_final: bool = False) -> StageOutput:
        """Yield the rows that are decided, each with its clock. `wait` is in microseconds."""
        if not (queue := [*self.held, *blocks]):
            return
        times = np.concatenate([to_microseconds(messages.times, len(messages)) for messages in queue])
        is_event = np.concatenate([messages.is_event for messages in queue])
        clocks, verdicts = np.empty(len(times), np.int64), np.zeros(len(times), np.uint8)
        decided_count = _judge_times(self._state, times, is_event, wait, is_final, clocks, verdicts)
        self.held, offset = [], 0
        for messages in queue:
            rows = slice(offset, offset + len(messages))
            end = min(max(0, decided_count - offset), len(messages))
            if end < len(messages):
                self.held.append(messages[end:])
            messages.clock, offset = clocks[rows], rows.stop
            yield from self._split_block(messages, times[rows], verdicts[rows][:end])

    def _split_block(self, messages: MessageBlock, times: Ints, verdicts: Flags) -> StageOutput:
        is_misdated, start = verdicts == _MISDATED, 0
        if is_misdated.any():
            reason = "its time is far ahead of the records around it"
            yield Rejection(messages[: len(verdicts)][is_misdated], "misdated", reason)
        for row in [*np.flatnonzero(verdicts).tolist(), len(verdicts)]:
            if start < row:
                yield messages[start:row]
            if row < len(verdicts):
                start = row + int(is_misdated[row])
                yield from self._create_notices(format_time(int(times[row])), bool(is_misdated[row]))

    def _create_notices(self, time: str | None, is_misdated: bool) -> list[Notice]:
        self.misdated_count += is_misdated
        if not is_misdated:
            message = f"event time has jumped to {time}, past the wait of every pending event"
        elif str(self.misdated_count).rstrip("0") == "1":  # the first, the tenth, ...
            message = f"a record dated {time}, far ahead of the others, was dead-lettered"
            message += f" ({self.misdated_count:,} so far)"
        else:
            return []
        return [Notice("event-time", message, {"record_time": time})]

    def snapshot(self) -> State:
        held = [messages.snapshot() | {"clock": None} for messages in self.held]
        return {"state": self._state.item(), "misdated": self.misdated_count, "held": held}

    def restore(self, state: State) -> None:
        self._state[0], self.misdated_count = tuple(state["state"]), state["misdated"]
        self.held = list(map(MessageBlock.from_state, state["held"]))


@kernel
def _judge_times(
    states: NDArray[np.void],
    times: Ints,
    is_event: Bools,
    wait: int,
    is_final: bool,
    clocks: Ints,
    verdicts: Flags,
) -> int:
    """Return how many rows are decided."""
    state, tolerance, far = states[0], wait // 100, max(wait, _DAY)
    for row in range(len(times)):
        clock, time, target = state["clock"], times[row], times[row]
        is_jump = time > clock and (clock == NO_TIME or _get_distance(clock, time) > tolerance)
        if is_jump and not is_event[row] and clock != NO_TIME and _get_distance(clock, time) <= far:
            # The join checks a label's own time, so it need not wait. A run of them moves the clock.
            state["run_start"] = min(state["run_start"], time) if state["run_length"] else time
            state["run_length"] += 1
            target = state["run_start"] if state["run_length"] > QUORUM else clock
        elif is_jump:
            confirmations, contradictions, earliest, end = _count_votes(
                times, is_event, row, clock, tolerance
            )
            if max(confirmations, contradictions) < QUORUM and end - row <= MAX_LOOKAHEAD and not is_final:
                return row
            jump = _get_distance(max(clock, earliest) if contradictions else clock, time)
            # Too few records may follow, as at the end. A jump like the last one then needs no more.
            is_usual = not contradictions and (clock == NO_TIME or jump <= 10.0 * state["step"])
            if confirmations >= QUORUM or is_usual:
                if state["step"] and jump > max(far, 10.0 * state["step"]):
                    verdicts[row] = _GAP
            elif jump > far:
                verdicts[row], target = _MISDATED, clock
            elif confirmations <= contradictions:
                target = earliest if contradictions else clock
        if target > clock:
            state["step"] = 0 if clock == NO_TIME else int(min(_get_distance(clock, target), 2.0**60))
            state["clock"], state["run_length"] = target, 0
        clocks[row] = state["clock"]
    return len(times)


@inline
def _count_votes(
    times: Ints, is_event: Bools, row: int, clock: int, tolerance: int
) -> tuple[int, int, int, int]:
    """Return the confirmations, the contradictions, the earliest contradicting time, and the rows' end."""
    confirmations, contradictions, earliest, end = 0, 0, times[row], row + 1
    while end < len(times) and end - row <= MAX_LOOKAHEAD and max(confirmations, contradictions) < QUORUM:
        time = times[end]
        if time != NO_TIME and _get_distance(time, times[row]) <= tolerance:
            confirmations += 1
        # A label may carry its event's time, which says nothing of the present.
        elif time != NO_TIME and (is_event[end] or time >= clock != NO_TIME):
            contradictions, earliest = contradictions + 1, min(earliest, time)
        end += 1
    return confirmations, contradictions, earliest, end


@inline
def _get_distance(start: int, end: int) -> float:
    """As a float, since the difference of two arbitrary times may overflow."""
    return float(end) - float(start)
