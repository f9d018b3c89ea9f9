"""Configs that are too large to write out."""


def explosion(level):
    """Eleven levels of aliases. In `level`, each # stands for the level below."""
    lines = [f"a{n}: &a{n} {level.replace('#', f'*a{n - 1}')}" for n in range(1, 12)]
    return "\n".join(["a0: &a0 {x: 1}", *lines])
