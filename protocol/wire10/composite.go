package wire10

import "encoding/binary"

// Composite appends the fields of a described list, one for each call.
type Composite struct {
	b    []byte
	list Compound
	// count is the fields written. Nulls are held back until another field follows, so none ends the list.
	count, nulls int
}

// BeginComposite starts a list with that descriptor.
func BeginComposite(b []byte, descriptor uint64) Composite {
	b, list := Begin(AppendDescriptor(b, descriptor), List)
	return Composite{b: b, list: list}
}

// End returns all the bytes.
func (c Composite) End() []byte { return c.list.End(c.b, c.count) }

// next makes way for a field.
func (c *Composite) next() []byte {
	for c.count += c.nulls + 1; c.nulls > 0; c.nulls-- {
		c.b = AppendNull(c.b)
	}
	return c.b
}

// Skip leaves out that many fields.
func (c Composite) Skip(count int) Composite {
	c.nulls += count
	return c
}

// Bool adds a boolean.
func (c Composite) Bool(value bool) Composite {
	c.b = AppendBool(c.next(), value)
	return c
}

// Number adds an unsigned number of that kind.
func (c Composite) Number(kind Kind, n uint64) Composite {
	c.b = AppendUnsigned(c.next(), kind, n)
	return c
}

// Uint adds the commonest kind of number.
func (c Composite) Uint(n uint32) Composite { return c.Number(Uint, uint64(n)) }

// Text adds a Binary, a String or a Symbol.
func (c Composite) Text(kind Kind, text string) Composite {
	c.b = AppendBytes(c.next(), kind, text)
	return c
}

// Value adds a value as it came.
func (c Composite) Value(v Value) Composite {
	if v.Kind() == Null {
		return c.Skip(1)
	}
	c.b = v.Append(c.next())
	return c
}

// Encoded adds a value that is encoded already, or null if that is empty.
func (c Composite) Encoded(value []byte) Composite {
	if len(value) == 0 {
		return c.Skip(1)
	}
	c.b = append(c.next(), value...)
	return c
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
