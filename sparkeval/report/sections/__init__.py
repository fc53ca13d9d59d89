"""The page's sections, in the order in which they are read."""

from sparkeval.report.sections import data, mistakes, models, ranking, scores, shipping, slices

# A section with nothing to show is left out of the page.
SECTIONS = (
    *(slices.checks, shipping.money, shipping.fairness, shipping.weak_spots, shipping.drivers),
    *(ranking.leaderboard, slices.slices, mistakes.confusion),
    *(scores.curves, scores.threshold, scores.calibration_and_lift),
    *(mistakes.examples, mistakes.boundaries, models.models, data.data, ranking.glossary),
)
