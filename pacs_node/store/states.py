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
    REJECTED = "rejected"
    SUPERSEDED = "superseded"


MOVES = {
    State.RECEIVING: {State.QUEUED},  # the quiet timer, the deadline, or "run now"
    State.QUEUED: {
        State.RECONSTRUCTING,
        State.RECEIVING,  # more images came before a worker did
        State.FAILED,  # its attempts are used up
    },
    State.RECONSTRUCTING: {
        State.SENDING,  # the rule sends this verdict
        State.HELD,  # it does not, or the patient's identity is in doubt
        State.SET_ASIDE,  # nothing in the exam to reconstruct
        State.QUEUED,  # an error, or the worker died
    },
    State.HELD: {State.SENDING, State.REJECTED, State.SUPERSEDED},  # superseded: a later version is being sent
    State.SENDING: {
        State.DELIVERED,
        State.HELD,  # the patient's identity came into doubt
        State.REJECTED,
    },
    State.DELIVERED: {State.SENDING},  # resent by a person
    State.SET_ASIDE: {State.QUEUED, State.REJECTED},  # retried, or given up, by a person
    State.FAILED: {State.QUEUED, State.REJECTED, State.SUPERSEDED},
    State.REJECTED: set(),
    State.SUPERSEDED: set(),
}

FINISHED = (State.DELIVERED, State.SET_ASIDE, State.REJECTED, State.SUPERSEDED)
"""Nothing is left to deliver, and nobody has to decide anything."""


class DeliveryState(StrEnum):
    PENDING = "pending"
    COMMITTING = "committing"
    """Sent, and awaiting storage commitment."""
    DELIVERED = "delivered"
    CANCELLED = "cancelled"


UNDELIVERED = (DeliveryState.PENDING, DeliveryState.COMMITTING)
