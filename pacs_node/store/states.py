"""A job's states, and every move between them."""

from enum import StrEnum


class State(StrEnum):
    RECEIVING = "receiving"
    QUEUED = "queued"
    RECONSTRUCTING = "reconstructing"
    HELD = "held"
    SENDING = "sending"
    DELIVERED = "delivered"
    SET_ASIDE = "set_aside"
    FAILED = "failed"


MOVES = {
    State.RECEIVING: {State.RECONSTRUCTING},  # the quiet timer has ended
    State.QUEUED: {State.RECONSTRUCTING, State.FAILED},  # failed: its attempts are used up
    State.RECONSTRUCTING: {
        State.SENDING,  # the verdict is pass
        State.HELD,  # any other verdict
        State.SET_ASIDE,  # nothing in the exam to reconstruct
        State.QUEUED,  # an error, or the worker died
    },
    State.HELD: {State.SENDING},  # released by a person
    State.SENDING: {State.DELIVERED},
    State.DELIVERED: set(),
    State.SET_ASIDE: {State.QUEUED},  # retried by a person
    State.FAILED: {State.QUEUED},
}
