"""What staff and students can do, each written once with its permission check and its log entry."""
