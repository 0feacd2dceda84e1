"""Tasks built on residual variance: noise, the choice of inputs and lags, and ICA."""
