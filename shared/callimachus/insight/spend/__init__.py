"""What work cost at list prices, and the report and card that sum it up."""
