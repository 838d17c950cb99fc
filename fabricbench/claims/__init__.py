"""What a test asserts: floors, ratios, no slower, and offered rates."""

from fabricbench.claims.figures import Figure, Ratio, keeps, measure, throughput, uphold

__all__ = ["Figure", "Ratio", "keeps", "measure", "throughput", "uphold"]
