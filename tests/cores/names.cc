// Dies below every kind of C++ function that DWARF names in its own way.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "common.h"

#define ALWAYS __attribute__((always_inline))

namespace shop
{
struct Shelf {
	ALWAYS void store(int value)
	{
		*null_pointer = value; // at: store
	}
};

template <typename T> ALWAYS inline void weigh(T value)
{
	Shelf().store(value); // at: weigh
}

namespace
{
struct Clerk {
	struct Drawer {
		ALWAYS static void open(int value)
		{
			weigh(value); // at: open
		}
	};
};

OWN_FRAME void serve(int value)
{
	Clerk::Drawer::open(value); // at: serve
}
} // namespace

INLINED void queue(int value)
{
	serve(value); // at: queue
}

OWN_FRAME void trade(int value)
{
	auto each = [](int item) ALWAYS {
		queue(item); // at: lambda
	};

	each(value); // at: trade
}
} // namespace shop

// Code from the standard library, for the comparison at many addresses.
OWN_FRAME int count_words(char **words)
{
	std::map<std::string, std::vector<int>> places;

	for (int i = 0; words[i]; i++)
		places[words[i]].push_back(i);
	for (auto &entry : places)
		std::sort(entry.second.begin(), entry.second.end());
	return places.size();
}

int main(int, char **argv)
{
	shop::trade(count_words(argv)); // at: main
	USE(argv);
	return 0;
}
