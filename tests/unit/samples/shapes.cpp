#include <algorithm>
#include <map>
#include <string>
#include <vector>

namespace shapes
{
struct Tally {
	std::map<std::string, int> counts;

	void add(const std::string &word, int weight);
};

__attribute__((noinline)) void Tally::add(const std::string &word, int weight)
{
	counts[word] += weight;
}
} // namespace shapes

int main(int argc, char **argv)
{
	struct Longer {
		__attribute__((noinline)) bool operator()(const std::string &a,
							  const std::string &b) const
		{
			return a.size() > b.size();
		}
	};
	std::vector<std::string> words(argv, argv + argc);
	shapes::Tally tally;

	std::sort(words.begin(), words.end(), Longer());
	std::for_each(words.begin(), words.end(), [&](auto &word) { tally.add(word, argc); });
	return static_cast<int>(tally.counts.size());
}
