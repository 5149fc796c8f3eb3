import std;
import greeting;

int main() {
    std::println("{}", greet("modules"));
}
