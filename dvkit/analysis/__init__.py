"""Analysis: forecasting, the cause search, and the evidence that they work on."""
