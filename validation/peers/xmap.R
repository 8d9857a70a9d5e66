suppressMessages(library(XMAP))

# Without a background, and with the noise and the purity of its own tutorial.
answer <- function(mode, d) {
  z <- matrix(d$z, ncol = length(d$n))
  R <- array(d$R, c(nrow(z), nrow(z), ncol(z)))
  done <- timed(XMAP(R, z, n = d$n, K = 10, Sig_E = rep(1, ncol(z))))
  sets <- get_CS(done$fit, Xcorr = rowMeans(R, dims = 2))$cs
  list(pip = I(get_pip(done$fit$gamma)), sets = from_zero(sets), seconds = done$seconds)
}
