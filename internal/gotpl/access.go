package gotpl

import (
	"errors"
	"fmt"
	"reflect"
)

// lookup reads one key of a Lazy or of a map.
func lookup(m any, key string) (v any, found bool, err error) {
	if lazy, ok := m.(Lazy); ok {
		return lazy.Get(key)
	}
	rv := reflect.ValueOf(m)
	if rv.Kind() != reflect.Map || rv.Type().Key() != reflect.TypeFor[string]() {
		return nil, false, fmt.Errorf("cannot read the key %s of %s", key, describe(m))
	}
	if item := rv.MapIndex(reflect.ValueOf(key)); item.IsValid() {
		return item.Interface(), true, nil
	}
	return nil, false, nil
}

func describe(v any) string {
	switch reflect.ValueOf(v).Kind() {
	case reflect.Invalid:
		return "nothing"
	case reflect.Slice:
		return "a list"
	case reflect.String:
		return "text"
	default:
		return "a value that is no map"
	}
}

// field is .a.b: every key must exist.
func field(v any, keys ...string) (any, error) {
	for _, key := range keys {
		if result, ok := member(v, key); ok {
			v = result
			continue
		}
		next, found, err := lookup(v, key)
		if err != nil {
			return nil, err
		}
		if lazy, ok := v.(Lazy); ok && !found {
			return nil, lazy.Undefined(key)
		} else if !found {
			return nil, fmt.Errorf("the key %s is not defined", key)
		}
		v = next
	}
	return v, nil
}

// member calls a method without arguments, as in (semver "1.2.3").Minor.
func member(v any, name string) (any, bool) {
	if _, lazy := v.(Lazy); lazy || v == nil {
		return nil, false
	}
	method := reflect.ValueOf(v).MethodByName(name)
	if !method.IsValid() || method.Type().NumIn() != 0 || method.Type().NumOut() != 1 {
		return nil, false
	}
	return method.Call(nil)[0].Interface(), true
}

func value(v any) (any, error) {
	if lazy, ok := v.(Lazy); ok {
		return lazy.Value()
	}
	return v, nil
}

// index is Go's, except that a missing key is an error.
func index(v any, keys ...any) (any, error) {
	for _, key := range keys {
		list, position := reflect.ValueOf(v), reflect.ValueOf(key)
		if list.Kind() != reflect.Slice {
			var err error
			if v, err = field(v, fmt.Sprint(key)); err != nil {
				return nil, err
			}
			continue
		}
		if !position.CanInt() || position.Int() < 0 || position.Int() >= int64(list.Len()) {
			return nil, fmt.Errorf("a list of %d has no item %v", list.Len(), key)
		}
		v = list.Index(int(position.Int())).Interface()
	}
	return v, nil
}

// dig takes keys, a default and a map. It is how a template reads a key that may be absent.
func dig(args ...any) (any, error) {
	if len(args) < 3 {
		return nil, errors.New("dig takes keys, a default and a map")
	}
	keys, fallback, v := args[:len(args)-2], args[len(args)-2], args[len(args)-1]
	for _, key := range keys {
		next, found, err := lookup(v, fmt.Sprint(key))
		if err != nil || !found {
			return fallback, err
		}
		v = next
	}
	return v, nil
}

func hasKey(m any, key string) (bool, error) {
	_, found, err := lookup(m, key)
	return found, err
}
