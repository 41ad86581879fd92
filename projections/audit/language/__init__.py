"""What a message asserts, in English. Start at `message`. Each rule is data, with its examples beside it."""
