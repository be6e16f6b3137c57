"""Placing every slice: SVRMamba proposes, and registration to the acquired pixels decides."""
