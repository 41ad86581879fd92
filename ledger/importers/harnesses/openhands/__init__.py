"""OpenHands: the event stream of 0.x and its resolver, and the events of the SDK."""
