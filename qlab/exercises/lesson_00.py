"""The warm-up exercise of 00 · Start here."""

from qlab.exercises import Mistake, Predict

WARM_UP = Predict(
    "warm_up",
    minutes=2,
    answer=840,
    hints=["Choose the zeros preset in the editor, and read the size at the top right."],
    reasoning="Four times 210. The size never depends on the values, so a program can jump to any weight.",
    mistakes=[
        Mistake(0, "A zip file would shrink zeros to almost nothing. Does the editor's size ever change?"),
        Mistake(210, "That is the size of 256 weights, and this row has 1,024."),
        Mistake(768, "That is six bits a weight. The scales take room too."),
        Mistake(4096, "That is the size in float32, before quantizing."),
    ],
)
