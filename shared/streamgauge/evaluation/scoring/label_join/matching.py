"""The kernel that pairs events with labels, and plans the order in which they are scored and learnt.

Entries leave in the order that they came, so the index needs no deletion: each bucket chains positions
from newest to oldest, and a chain ends at the first position that has left.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamgauge.arrays import Bools, Flags, Floats, Ints
from streamgauge.kernel import inline, kernel
from streamgauge.learners.base import BOTH, SCORE, encode_late_action
from streamgauge.schema.batch import NO_LABEL
from streamgauge.schema.blocks import NO_TIME

Words = NDArray[np.uint64]


def _create_dtype(names: str) -> np.dtype[np.void]:
    return np.dtype([(name, np.int64) for name in names.split()])


# Both are stored by position: append fields, and never reorder them.
ENTRY = _create_dtype("status label seq clock time older fingerprint")
COUNTERS = _create_dtype(
    """head tail events clock planned pending waiting_labels
    matched expired assumed evicted duplicate_events early_labels duplicate_labels unmatched_labels
    late_labels delay_events timed_labels delay_milliseconds
    reused_ids unmatched_run run_start is_alerting signals"""
)
SIGNAL = _create_dtype("kind seq clock count")

WAITING, HELD, DONE, EARLY_LABEL = range(4)  # an entry's status
NO_MATCHES, MATCHES_RESUMED, ID_REUSED = range(3)  # a signal's kind
MIN_UNMATCHED_RUN = 10  # labels in a row with no event, once one has expired and none has ever matched
MAX_UNMATCHED_RUN = 100  # labels in a row with no event, over as many events

_PREFETCH_ROWS = 256


class PendingTable(NamedTuple):
    entries: NDArray[np.void]
    ids: Words
    buckets: Ints
    counters: NDArray[np.void]  # one record
    origin: int  # of the ring buffer
    wait: int
    is_timed: bool
    in_order: bool  # a label is held until its event's wait is over
    assume_negative: bool
    max_entries: int


class JoinInput(NamedTuple):
    ids: Words  # as wide as the table's
    labels: Ints
    times: Ints
    clocks: Ints
    is_event: Bools
    fingerprints: Ints


class ActionPlan(NamedTuple):
    slots: Ints
    actions: Flags
    slot_of_row: Ints  # -1 for labels and for duplicate events
    lookup_slots: Ints  # by row, the entry with its id, which may have changed; or -1
    signals: NDArray[np.void]
    max_actions: int  # no entry is released once this many actions are planned


@kernel
def match_rows(table: PendingTable, plan: ActionPlan, rows: JoinInput, is_final: bool) -> int:
    """Return how many rows were consumed before `max_actions`. The buffer must have capacity for all."""
    counters = table.counters[0]
    counters["planned"] = counters["signals"] = 0
    # An event that need not wait borrows a slot from the far end of that capacity.
    borrowed = counters["tail"] + len(rows.labels)
    for row in range(len(rows.labels)):
        if row % _PREFETCH_ROWS == 0:
            _prefetch_entries(table, rows.ids, row, plan.slot_of_row[row : row + _PREFETCH_ROWS])
        is_event, label = rows.is_event[row], rows.labels[row]
        counters["clock"] = max(counters["clock"], rows.clocks[row])
        if not _release_entries(table, plan, counters["events"] - (not is_event), False):
            return row
        plan.slot_of_row[row] = -1
        is_joined = rows.ids[row, 0] != 0 and (label == NO_LABEL or not is_event or table.assume_negative)
        slot = _find_slot(table, rows.ids, row) if is_joined else -1
        plan.lookup_slots[row] = slot
        if not is_event:
            _apply_label(table, plan, slot, rows, row)
            continue
        if slot >= 0:
            entry = table.entries[slot]
            if entry["status"] == EARLY_LABEL:
                counters["waiting_labels"] -= 1
                counters["early_labels"] += label == NO_LABEL
                counters["duplicate_labels"] += label != NO_LABEL
                label = entry["label"] if label == NO_LABEL else label
                # The entry now stands for the event, whose redelivery it must recognise.
                entry["status"], entry["time"], entry["fingerprint"] = (
                    DONE,
                    rows.times[row],
                    rows.fingerprints[row],
                )
                _record_match(table, plan)
            elif _is_redelivery(entry, rows, row):
                counters["duplicate_events"] += 1
                continue
            elif entry["status"] == WAITING:
                counters["reused_ids"] += 1
                if counters["reused_ids"] == 1:
                    _add_signal(table, plan, ID_REUSED)
        if label != NO_LABEL and not table.in_order:
            borrowed -= 1
            slot = _get_slot(table, borrowed)
            _fill_entry(table, slot, DONE, label, rows, row)
            counters["matched"] += 1
            _add_action(table, plan, slot, BOTH)
        else:
            slot = _append_entry(table, WAITING if label == NO_LABEL else HELD, label, rows, row)
            counters["pending"] += 1
            _add_action(table, plan, slot, SCORE)
        plan.slot_of_row[row] = slot
        counters["events"] += 1
    if is_final:
        _release_entries(table, plan, counters["events"] - 1, True)
    return len(rows.labels)


@kernel
def rebuild_index(table: PendingTable) -> None:
    for position in range(table.counters[0]["head"], table.counters[0]["tail"]):
        _link_entry(table, position)


@kernel
def update_fingerprints(values: Floats, salt: int, fingerprints: Ints) -> None:
    """Add each row's hash. Missing values add nothing, so gaining a feature changes no fingerprint."""
    bits = values.view(np.uint64)
    for row in range(len(values)):
        total = np.uint64(0)
        for column in range(values.shape[1]):
            value_bits = bits[row, column] if values[row, column] else np.uint64(0)  # -0.0 is 0.0
            mixed = _mix_bits(value_bits + np.uint64(salt + column + 1))
            total += mixed if values[row, column] == values[row, column] else np.uint64(0)
        fingerprints[row] += np.int64(total)


@inline
def _is_redelivery(entry: Any, rows: JoinInput, row: int) -> bool:
    """A retry may have a later time. Once the event is labelled, a later time marks a new one."""
    if entry["fingerprint"] == 0 or rows.fingerprints[row] == 0:  # format 1 compared ids alone
        return bool(
            entry["status"] == WAITING or rows.fingerprints[row] == 0 or entry["time"] == rows.times[row]
        )
    is_same = entry["fingerprint"] == rows.fingerprints[row]
    return bool(is_same and (entry["status"] == WAITING or entry["time"] == rows.times[row]))


@inline
def _prefetch_entries(table: PendingTable, ids: Words, first_row: int, scratch: Ints) -> None:
    """Read what the next lookups will need. These cache misses overlap, where the lookups' own could not."""
    for index in range(len(scratch)):
        scratch[index] = _get_bucket(table, ids, first_row + index)
    for index in range(len(scratch)):
        scratch[index] = table.buckets[scratch[index]]
    for index in range(len(scratch)):
        slot = _get_slot(table, max(scratch[index], table.counters[0]["head"]))
        entry = table.entries[slot]
        scratch[index] = entry["status"] + entry["older"] + int(table.ids[slot, 0] > 0)


@inline
def _apply_label(table: PendingTable, plan: ActionPlan, slot: int, rows: JoinInput, row: int) -> None:
    counters, entry, time = table.counters[0], table.entries[max(slot, 0)], rows.times[row]
    # A label may be too late by its own time, which the watermark has yet to reach.
    is_late = table.is_timed and max(entry["clock"], entry["time"]) + table.wait < time
    if slot < 0 or (is_late and entry["status"] == WAITING):
        _append_entry(table, EARLY_LABEL, rows.labels[row], rows, row)
        counters["waiting_labels"] += 1
        if not counters["unmatched_run"]:
            counters["run_start"] = counters["events"]
        counters["unmatched_run"] += 1
        _check_unmatched_run(table, plan)
    elif entry["status"] != WAITING:
        counters["duplicate_labels"] += 1
    else:
        entry["label"], entry["status"] = rows.labels[row], HELD
        counters["late_labels"] += 1
        counters["delay_events"] += counters["events"] - 1 - entry["seq"]
        if entry["time"] != NO_TIME:
            counters["timed_labels"] += 1
            counters["delay_milliseconds"] += (max(counters["clock"], time) - entry["clock"]) // 1000
        _record_match(table, plan)
        if not table.in_order:
            counters["matched"] += 1
            _plan_learning(table, plan, slot)


@inline
def _record_match(table: PendingTable, plan: ActionPlan) -> None:
    counters = table.counters[0]
    if counters["is_alerting"]:
        _add_signal(table, plan, MATCHES_RESUMED)
    counters["unmatched_run"] = counters["is_alerting"] = 0


@inline
def _check_unmatched_run(table: PendingTable, plan: ActionPlan) -> None:
    counters = table.counters[0]
    run = counters["unmatched_run"]
    is_long = min(run, counters["events"] - counters["run_start"]) >= MAX_UNMATCHED_RUN
    has_only_failed = counters["unmatched_labels"] and not counters["late_labels"] + counters["early_labels"]
    if not counters["is_alerting"] and (is_long or (has_only_failed and run >= MIN_UNMATCHED_RUN)):
        counters["is_alerting"] = 1
        _add_signal(table, plan, NO_MATCHES)


@inline
def _add_signal(table: PendingTable, plan: ActionPlan, kind: int) -> None:
    counters = table.counters[0]
    signal = plan.signals[counters["signals"]]
    signal["kind"], signal["seq"], signal["clock"] = kind, counters["events"], counters["clock"]
    signal["count"] = counters["unmatched_run"]
    counters["signals"] += 1


@inline
def _release_entries(table: PendingTable, plan: ActionPlan, seq: int, is_final: bool) -> bool:
    """Remove the entries whose wait is over by event `seq`, or that exceed `max_entries`.

    Return False if `max_actions` was reached first.
    """
    counters = table.counters[0]
    while counters["head"] < counters["tail"]:
        slot = _get_slot(table, counters["head"])
        entry = table.entries[slot]
        status = entry["status"]
        if table.is_timed:
            is_over = entry["clock"] + table.wait < counters["clock"]
        else:
            is_over = entry["seq"] + table.wait < seq
        is_over = is_over or (status == HELD and not table.in_order)  # held under earlier settings
        if not (is_over or is_final or counters["tail"] - counters["head"] > table.max_entries):
            return True
        if counters["planned"] >= plan.max_actions:
            return False
        counters["head"] += 1
        if status == EARLY_LABEL:
            counters["waiting_labels"] -= 1
            counters["unmatched_labels"] += 1
            _check_unmatched_run(table, plan)
        elif status == DONE:
            continue
        elif status == HELD and (is_over or (is_final and not table.assume_negative)):
            counters["matched"] += 1
            _plan_learning(table, plan, slot)
        elif is_over and table.assume_negative:
            entry["label"] = 0
            counters["assumed"] += 1
            _plan_learning(table, plan, slot)
        elif is_over or not is_final:
            # An early positive is dropped with its neighbours, or it would skew the class ratio.
            counters["pending"] -= 1
            counters["expired"] += is_over
            counters["evicted"] += not is_over
    return True


@inline
def _plan_learning(table: PendingTable, plan: ActionPlan, slot: int) -> None:
    counters, entry = table.counters[0], table.entries[slot]
    entry["status"] = DONE
    counters["pending"] -= 1
    _add_action(table, plan, slot, encode_late_action(counters["events"] - 1 - entry["seq"]))


@inline
def _add_action(table: PendingTable, plan: ActionPlan, slot: int, action: int) -> None:
    counters = table.counters[0]
    plan.slots[counters["planned"]], plan.actions[counters["planned"]] = slot, action
    counters["planned"] += 1


@inline
def _append_entry(table: PendingTable, status: int, label: int, rows: JoinInput, row: int) -> int:
    position: int = table.counters[0]["tail"]
    table.counters[0]["tail"] += 1
    _fill_entry(table, _get_slot(table, position), status, label, rows, row)
    _link_entry(table, position)
    return _get_slot(table, position)


@inline
def _fill_entry(table: PendingTable, slot: int, status: int, label: int, rows: JoinInput, row: int) -> None:
    counters, entry = table.counters[0], table.entries[slot]
    entry["status"], entry["label"], entry["seq"] = status, label, counters["events"]
    entry["clock"], entry["time"] = counters["clock"], rows.times[row]
    entry["fingerprint"] = rows.fingerprints[row]
    for word in range(rows.ids.shape[1]):
        table.ids[slot, word] = rows.ids[row, word]


@inline
def _link_entry(table: PendingTable, position: int) -> None:
    slot = _get_slot(table, position)
    if table.ids[slot, 0] != 0:
        bucket = _get_bucket(table, table.ids, slot)
        table.entries[slot]["older"] = table.buckets[bucket]
        table.buckets[bucket] = position


@inline
def _find_slot(table: PendingTable, ids: Words, row: int) -> int:
    """The newest entry with the row's id, or -1."""
    position: int = table.buckets[_get_bucket(table, ids, row)]
    while position >= table.counters[0]["head"]:
        slot = _get_slot(table, position)
        is_same = True
        for word in range(ids.shape[1]):
            is_same &= table.ids[slot, word] == ids[row, word]
        if is_same:
            return slot
        position = table.entries[slot]["older"]
    return -1


@inline
def _get_slot(table: PendingTable, position: int) -> int:
    return int(np.int64(np.uint64(position - table.origin) % np.uint64(len(table.entries))))


@inline
def _get_bucket(table: PendingTable, ids: Words, row: int) -> int:
    """Padding is skipped, so a longer id arriving later moves no entry."""
    mixed = np.uint64(0)
    for word in range(ids.shape[1]):
        if ids[row, word] != 0:
            mixed = _mix_bits(mixed ^ ids[row, word])
    return int(np.int64(mixed >> np.uint64(32))) & (len(table.buckets) - 1)


@inline
def _mix_bits(value: np.uint64) -> np.uint64:
    value *= np.uint64(0x9E3779B97F4A7C15)
    return (value ^ (value >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
