// A GoogleTest suite with two tests that crash. It is built together with the framework.
#include <future>
#include <regex>
#include <vector>

#include <gtest/gtest.h>

static int *volatile missing;

TEST(Orders, Parse)
{
	std::regex("(unbalanced");
}

TEST(Orders, Sort)
{
	std::promise<void> never;
	std::shared_future<void> signal = never.get_future();
	std::vector<std::future<void>> helpers(8);
	std::vector<std::string> names(100, "order");

	for (auto &helper : helpers)
		helper = std::async(std::launch::async, [signal] { signal.wait(); });
	helpers[0].wait_for(std::chrono::milliseconds(200));
	std::stable_sort(names.begin(), names.end(), [](const auto &left, const auto &right) {
		return left.size() + *missing < right.size();
	});
}

int main(int argc, char **argv)
{
	testing::InitGoogleTest(&argc, argv);
	return RUN_ALL_TESTS();
}
