"""LaTeX: tokens, commands and formulas."""
