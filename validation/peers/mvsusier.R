suppressMessages(library(mvsusieR))

# With its own mixture of patterns, and the traits' covariance as a start for that of the noise.
answer <- function(mode, d) {
  traits <- sqrt(length(d$YtY))
  XtY <- matrix(d$XtY, ncol = traits)
  YtY <- matrix(d$YtY, traits)
  done <- timed(mvsusie_ss(
    matrix(d$XtX, nrow(XtY)), XtY, YtY, d$n,
    prior_variance = create_mixture_prior(R = traits), residual_variance = YtY / (d$n - 1),
    verbose = FALSE
  ))
  fit <- done$fit
  lfsr <- lapply(fit$sets$cs_index, function(effect) I(unname(fit$single_effect_lfsr[effect, ])))
  list(pip = I(unname(fit$pip)), sets = from_zero(fit$sets$cs), seconds = done$seconds, lfsr = lfsr)
}
