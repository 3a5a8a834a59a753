"""The sums, products, orders and gates that a table obeys: finding them, and keeping to them."""
