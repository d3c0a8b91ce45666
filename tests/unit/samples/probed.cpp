namespace shop {
struct till {
	virtual ~till();
	int add(char *text);
	int add(char **texts);
};

__attribute__((noipa)) till::~till() {}
int till::add(char *text) { return text ? *text : throw 1; }
int till::add(char **texts) { return **texts; }

template <typename T> __attribute__((noipa)) T twice(T n) { return 2 * n; }
}

extern "C" int plain_name(int n) { return shop::twice(n); }

int main() { return plain_name(0); }
