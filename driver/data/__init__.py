"""Input generators, and the data sets that suit any operator. They know shapes and types, and no operator."""
