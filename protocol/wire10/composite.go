package wire10

import "encoding/binary"

// Composite appends the fields of a described list, one for each call.
type Composite struct {
	b    []byte
	list Compound
}

// BeginComposite starts a list with that descriptor.
func BeginComposite(b []byte, descriptor uint64) Composite {
	b, list := Begin(AppendDescriptor(b, descriptor), List)
	return Composite{b, list}
}

// End returns all the bytes.
func (c Composite) End() []byte { return c.list.EndFields(c.b) }

// Skip leaves out that many fields.
func (c Composite) Skip(count int) Composite {
	for range count {
		c.b = AppendNull(c.b)
	}
	return c
}

// Bool adds a boolean.
func (c Composite) Bool(value bool) Composite { return Composite{AppendBool(c.b, value), c.list} }

// Number adds an unsigned number of that kind.
func (c Composite) Number(kind Kind, n uint64) Composite {
	return Composite{AppendUnsigned(c.b, kind, n), c.list}
}

// Uint adds the commonest kind of number.
func (c Composite) Uint(n uint32) Composite { return c.Number(Uint, uint64(n)) }

// Text adds a Binary, a String or a Symbol.
func (c Composite) Text(kind Kind, text string) Composite {
	return Composite{AppendBytes(c.b, kind, text), c.list}
}

// Value adds a value as it came.
func (c Composite) Value(v Value) Composite {
	if v.Kind() == Null {
		return c.Skip(1)
	}
	return Composite{v.Append(c.b), c.list}
}

// Encoded adds a value that is encoded already, or null if that is empty.
func (c Composite) Encoded(value []byte) Composite {
	if len(value) == 0 {
		return c.Skip(1)
	}
	return Composite{append(c.b, value...), c.list}
}

// AppendTexts appends an array of strings or of symbols.
func AppendTexts(b []byte, kind Kind, texts ...string) []byte {
	const array32, string32, symbol32 = 0xf0, 0xb1, 0xb3
	elements := []byte{map[Kind]byte{String: string32, Symbol: symbol32}[kind]}
	for _, text := range texts {
		elements = append(binary.BigEndian.AppendUint32(elements, uint32(len(text))), text...)
	}
	b = binary.BigEndian.AppendUint32(append(b, array32), uint32(4+len(elements)))
	return append(binary.BigEndian.AppendUint32(b, uint32(len(texts))), elements...)
}

// Has reports whether the value is that symbol, or is several with that among them.
func (v Value) Has(symbol string) bool {
	for element := range v.Elements() {
		if string(element.Text()) == symbol {
			return true
		}
	}
	return string(v.Text()) == symbol
}
