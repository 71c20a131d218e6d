"""Row by row comparison: `narrowing` sets aside identical rows, and `judging` decides on the rest."""
