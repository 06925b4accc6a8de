"""What Gmail's REST API and Google's hosted server share: limits, the quota and retries."""
