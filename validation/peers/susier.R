suppressMessages({
  library(susieR)
  library(Matrix)
  loadNamespace("Rfast")
}) -> loaded

answer <- function(mode, d) {
  if (!is.null(d[["X"]])) {
    method <- susie
    data <- list(X = matrix(d$X, length(d$y)), y = d$y)
  } else if (!is.null(d[["XtX"]])) {
    method <- susie_ss
    data <- list(XtX = matrix(d$XtX, length(d$Xty)), Xty = d$Xty, yty = d$yty, n = d$n)
  } else {
    method <- susie_rss
    data <- list(R = matrix(d$R, length(d$z)), z = d$z, n = d$n)
  }
  options <- switch(mode,
    plain = list(),
    inf = list(unmappable_effects = "inf"),
    ash = list(unmappable_effects = "ash"),
    finite = list(R_finite = d[["B"]]),
    eb = list(R_finite = d[["B"]], R_mismatch = "eb")
  )
  done <- timed(do.call(method, c(data, options)))
  if (inherits(done$fit, "try-error")) {
    return(list(pip = numeric(ncol(data[[1]])), sets = list(), seconds = -1))
  }
  list(pip = I(unname(done$fit$pip)), sets = from_zero(done$fit$sets$cs), seconds = done$seconds)
}
