"""What students ask and what the documents lack, in figures that name nobody."""
