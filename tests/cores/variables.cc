// C++ variables: references, `this`, bases and scoped enumerations.
#include "common.h"

namespace shop
{
enum class State : unsigned char {
	Open = 1,
	Closed = 200
};

struct Base {
	int id = 4;
};

struct Order : Base {
	static int made;
	State state = State::Closed;
	double total = 9.75;

	OWN_FRAME void pay(const int &amount, Order &other, State next)
	{
		*null_pointer = amount + other.id + static_cast<int>(next);
	}
};
} // namespace shop

int main()
{
	shop::Order order;

	order.pay(30, order, shop::State::Open);
}
