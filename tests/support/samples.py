"""Random types, each with a value in JSON and the same type and value written in C."""

import struct

INTEGERS = [f"{sign}{bits}" for sign in "ui" for bits in (8, 16, 32, 64)]


def _scalar(random):
    name = random.choice([*INTEGERS, "f32", "f64", "bool", "char"])
    if name == "bool":
        return name, "_Bool {}", lambda: (bit := random.random() < 0.5, str(int(bit)))
    if name == "char":
        size = random.randint(1, 9)

        def text():
            letters = "".join(random.choices("abc xyz", k=random.randint(0, size)))
            return letters, f'"{letters}"'

        return f"char[{size}]", f"char {{}}[{size}]", text
    bits = int(name[1:])
    if name[0] == "f":

        def real():
            (number,) = struct.unpack("f" if bits == 32 else "d", random.randbytes(bits // 8))
            return (number, number.hex()) if number - number == 0 else real()

        return name, "float {}" if bits == 32 else "double {}", real
    low = 0 if name[0] == "u" else -(1 << bits - 1)
    high = low + (1 << bits) - 1
    c_type = f"{'u' * (name[0] == 'u')}int{bits}_t"

    def integer():
        number = random.choice([low, high, 0, random.randint(low, high)])
        return str(number) if number >= 1 << 63 else number, f"({c_type}){number % (1 << 64)}u"

    return name, c_type + " {}", integer


def _braces(pairs):
    return "{" + ",".join(c_value for _, c_value in pairs) + "}"


def random_type(random, levels=3):
    """Returns the description, a C declaration with {} for the name, and a maker of values."""
    if levels == 0 or random.random() < 0.4:
        text, declaration, make = _scalar(random)
    else:
        fields = {f"f{i}": random_type(random, levels - 1) for i in range(random.randint(1, 5))}
        text = "{" + ",".join(f"{name}:{field[0]}" for name, field in fields.items()) + "}"
        members = "".join(field[1].replace("{}", name) + ";" for name, field in fields.items())
        declaration = "struct {" + members + "} {}"

        def make():
            pairs = [field[2]() for field in fields.values()]
            return {name: pairs[i][0] for i, name in enumerate(fields)}, _braces(pairs)

    def array_of(element, count):
        def make_array():
            pairs = [element() for _ in range(count)]
            return [value for value, _ in pairs], _braces(pairs)

        return make_array

    # As in C, the first size is the outermost, and the last one of char is the string's.
    base, bracket, length = text.partition("[") if text.startswith("char") else (text, "", "")
    sizes = ""
    for _ in range(random.choice([0, 0, 1, 2])):
        count = random.randint(1, 3)
        sizes, make = f"[{count}]{sizes}", array_of(make, count)
    return base + sizes + bracket + length, declaration.replace("{}", "{}" + sizes), make
