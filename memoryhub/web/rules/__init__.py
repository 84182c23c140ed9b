"""The forms, wording, chart and template tags of rules and approvals."""
