# Prints the least seconds, of three runs, that rpart takes to grow a full tree with its cp table.
# Cross-validation, surrogates and competing splits are off, since the other programs do none.
library(rpart)
data <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE, na.strings = "")
data$y <- factor(data$y)
control <- rpart.control(cp = 0, minsplit = 4, minbucket = 2, xval = 0, maxsurrogate = 0, maxcompete = 0)
fit <- function() rpart(y ~ ., data, parms = list(split = "information"), control = control)
cat(min(replicate(3, system.time(fit())[["elapsed"]])))
