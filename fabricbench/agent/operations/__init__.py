"""What is done to a fabric while it carries traffic: updates, churn and restarts."""
