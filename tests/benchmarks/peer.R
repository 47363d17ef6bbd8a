# Run one R peer at its defaults as a whole process: Rscript peer.R missforest|mice IN.csv OUT.csv [COPIES].
# With COPIES, mice writes that many in its long format, for each value of a column "repeat" if there is one.
words <- commandArgs(TRUE)
set.seed(0)
given <- names(read.csv(words[2], nrows = 1, check.names = FALSE))
holed <- read.csv(words[2], na.strings = "", stringsAsFactors = TRUE)
if (length(words) > 3) {
  parts <- if ("repeat" %in% given) split(holed[given != "repeat"], holed[given == "repeat"]) else list(holed)
  # At its default limit on weights, mice stops on a column of 40 categories.
  copies <- function(part) {
    mice::complete(mice::mice(part, m = as.integer(words[4]), printFlag = FALSE, nnet.MaxNWts = 1e5), "long")
  }
  filled <- do.call(rbind, lapply(parts, copies))
} else if (words[1] == "mice") {
  filled <- setNames(mice::complete(mice::mice(holed, m = 1, printFlag = FALSE)), given)
} else {
  filled <- setNames(missForest::missForest(holed, num.threads = 2)$ximp, given)
}
write.csv(filled, words[3], na = "", row.names = FALSE)
