"""What operators take and give: types, signatures, and the inference of results."""
