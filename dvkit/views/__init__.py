"""Views: results as text, charts and HTML. Notebook, report and mail all show the same ones.

`charts` chooses a result's charts, and `figures` builds each as a `chart_spec`. `plotly_figure` renders a
spec for notebooks; `chart_layout` and `svg` render it for pages. `plots` is the public face of these.
`story` orders a run's results, which `display` shows as HTML and `terminal` as text.
"""
