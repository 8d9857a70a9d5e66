# Loads the script that it is given, which defines answer(mode, arrays). Then reads lines of
# FOLDER MODE..., fits the arrays in that folder, and writes answers.json there.
source(commandArgs(TRUE)[1])

timed <- function(fitting) {
  started <- Sys.time()
  fit <- try(suppressWarnings(suppressMessages(fitting)), silent = TRUE)
  list(fit = fit, seconds = as.numeric(Sys.time() - started, units = "secs"))
}

from_zero <- function(sets) unname(lapply(sets, function(members) I(members - 1)))

requests <- file("stdin", "r")
while (length(line <- readLines(requests, 1))) {
  words <- strsplit(line, "\t")[[1]]
  files <- list.files(words[1], full.names = TRUE)
  d <- setNames(lapply(files, function(f) readBin(f, "double", file.size(f) / 8)), basename(files))
  answers <- sapply(words[-1], answer, d, simplify = FALSE)
  jsonlite::write_json(answers, file.path(words[1], "answers.json"), auto_unbox = TRUE, digits = NA)
  cat("\ndone\n")
  flush(stdout())
}
