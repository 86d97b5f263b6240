"""What every algorithm returns: a fit, and a model that predicts and can be stored."""
