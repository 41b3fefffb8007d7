package evidence

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
)

// Object is a pointer to a fact that embeds Meta.
type Object interface{ Metadata() *Meta }

// Table holds objects of one Go type by namespace. The zero value is ready for use.
type Table[T Object] struct {
	byNamespace map[string]map[Ref]T
}

// Put adds an object, replacing an earlier one of the same name.
func (t *Table[T]) Put(object T) {
	ref := object.Metadata().Ref
	if t.byNamespace == nil {
		t.byNamespace = map[string]map[Ref]T{}
	}
	if t.byNamespace[ref.Namespace] == nil {
		t.byNamespace[ref.Namespace] = map[Ref]T{}
	}
	t.byNamespace[ref.Namespace][ref] = object
}

// Get returns the object, or nil. Nil does not prove absence: see Evidence.Listed.
func (t *Table[T]) Get(ref Ref) T { return t.byNamespace[ref.Namespace][ref] }

// In returns the objects of a namespace, sorted.
func (t *Table[T]) In(namespace string) []T {
	return slices.SortedFunc(maps.Values(t.byNamespace[namespace]), func(a, b T) int {
		left, right := a.Metadata(), b.Metadata()
		return cmp.Or(cmp.Compare(left.Name, right.Name), cmp.Compare(left.Kind, right.Kind))
	})
}

// All returns every object, sorted.
func (t *Table[T]) All() []T {
	var all []T
	for _, namespace := range slices.Sorted(maps.Keys(t.byNamespace)) {
		all = append(all, t.In(namespace)...)
	}
	return all
}

// IsZero leaves an empty table out of a bundle.
func (t Table[T]) IsZero() bool { return len(t.byNamespace) == 0 }

// MarshalJSON writes a sorted array.
func (t Table[T]) MarshalJSON() ([]byte, error) { return json.Marshal(t.All()) }

// UnmarshalJSON adds the objects of an array to those already held.
func (t *Table[T]) UnmarshalJSON(data []byte) error {
	var items []json.RawMessage
	if err := json.Unmarshal(data, &items); err != nil {
		return err
	}
	for _, item := range items {
		if string(item) == "null" {
			return errors.New("null in place of an object")
		}
		var object T
		if err := json.Unmarshal(item, &object); err != nil {
			return err
		}
		t.Put(object)
	}
	return nil
}

// anyTable is what Evidence needs of all its tables alike.
type anyTable interface {
	IsZero() bool
	remove(namespace string, gone func(*Meta) bool)
	absorb(other anyTable)
}

// remove looks in one namespace, or in all if it is empty.
func (t *Table[T]) remove(namespace string, gone func(*Meta) bool) {
	for name, objects := range t.byNamespace {
		if namespace == "" || name == namespace {
			maps.DeleteFunc(objects, func(_ Ref, object T) bool { return gone(object.Metadata()) })
		}
	}
}

func (t *Table[T]) absorb(other anyTable) {
	for _, objects := range other.(*Table[T]).byNamespace {
		for _, object := range objects {
			t.Put(object)
		}
	}
}
