"""The one reader of users' tables: a file or a data frame in, a `Grid` of numbers and text out."""
