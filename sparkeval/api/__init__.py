"""What users call: each function joins the packages below it."""
