"""The mathematics: number types, and each operator's reference with its error bound."""
