"""The one reader of users' tables: a file or a data frame in, a `RawTable` of numbers and text out."""
