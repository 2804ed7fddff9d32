"""Data in, picture out. A view keeps no state and does no quantizing of its own."""
