"""The one way from cells to what the engine clusters, and back.

    cells --assembly--> numbers with gaps --filling--> features --coordinates--> the engine's rows

`fitting` learns each step from the training rows, and `pipeline` takes any rows through them. A matrix joins after
the first step. Features are in the data's own units, and so is everything that a reply shows.
"""
