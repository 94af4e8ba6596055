"""Problems whose exact posteriors are known, for judging the engine and its verdict."""
