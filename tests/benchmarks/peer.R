# Run one R peer at its defaults as a whole process: Rscript peer.R missforest|mice IN.csv OUT.csv [COPIES].
# With COPIES, mice writes that many in its long format, for each value of a column "repeat" if there is one.
words <- commandArgs(TRUE)
set.seed(0)
given <- names(read.csv(words[2], nrows = 1, check.names = FALSE))
holed <- read.csv(words[2], na.strings = "", stringsAsFactors = TRUE)
# At its default limit on weights, mice stops on a column of 40 categories.
chained <- function(part, copies) mice::mice(part, m = copies, printFlag = FALSE, nnet.MaxNWts = 1e5)
if (length(words) > 3) {
  parts <- if ("repeat" %in% given) split(holed[given != "repeat"], holed[given == "repeat"]) else list(holed)
  filled <- do.call(rbind, lapply(parts, function(part) mice::complete(chained(part, as.integer(words[4])), "long")))
} else if (words[1] == "mice") {
  filled <- setNames(mice::complete(chained(holed, 1)), given)
} else {
  filled <- setNames(missForest::missForest(holed, num.threads = 2)$ximp, given)
}
write.csv(filled, words[3], na = "", row.names = FALSE)
