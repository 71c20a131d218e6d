"""Views: results as text, charts and HTML. Notebook, report and mail all show the same ones.

`charts` chooses a result's charts, and `figures` builds each as a `chart_spec`. `plotly_figure` renders a
spec for notebooks; `chart_layout` and `svg` render it for pages. `plots` is the public face of these.
`outline` groups a run's results into problems, which `terminal` shows as text. `story` adds their wording
from `problems`, their rows and SQL from `proof`, and their charts; `display` shows that as HTML.
"""
