package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

var (
	bucket     = []byte("records")
	keySyntax  = regexp.MustCompile(`^[\w-]+$`)
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Record is a small value under a key, which has only letters, digits, _ and -.
type Record struct {
	Key   string
	Value []byte
	// Err is a *DamagedError if neither copy of the value is intact.
	Err error
}

const sealBytes = 16

// seal puts before a value the CRC-32C of all that follows (uint32), the format's version (uint32)
// and a serial number (uint64), which tells the newer of two copies.
func seal(serial uint64, value []byte) []byte {
	b := binary.LittleEndian.AppendUint32(make([]byte, 4, sealBytes+len(value)), version)
	b = append(binary.LittleEndian.AppendUint64(b, serial), value...)
	binary.LittleEndian.PutUint32(b, crc32.Checksum(b[4:], castagnoli))
	return b
}

func unseal(b []byte) (serial uint64, value []byte, err error) {
	if len(b) < sealBytes || binary.LittleEndian.Uint32(b) != crc32.Checksum(b[4:], castagnoli) {
		return 0, nil, errors.New("it fails its checksum")
	}
	if v := binary.LittleEndian.Uint32(b[4:]); v != version {
		return 0, nil, fmt.Errorf("it has the unknown format %d", v)
	}
	return binary.LittleEndian.Uint64(b[8:]), b[sealBytes:], nil
}

// unsealRecord also checks the key, which a record repeats on its first line.
func unsealRecord(key string, b []byte) (serial uint64, value []byte, err error) {
	serial, value, err = unseal(b)
	value, ok := bytes.CutPrefix(value, []byte(key+"\n"))
	if err == nil && !ok {
		return 0, nil, errors.New("it belongs to another key")
	}
	return serial, value, err
}

// Put stores a record durably.
func (s *Store) Put(key string, value []byte) error {
	sealed := seal(s.serial.Add(1), append([]byte(key+"\n"), value...))
	if err := s.update(func(b *bolt.Bucket) error { return b.Put([]byte(key), sealed) }); err != nil {
		return err
	}
	s.writeCopy(key, sealed)
	return nil
}

// Delete removes records durably.
func (s *Store) Delete(keys ...string) error {
	for _, key := range keys {
		if err := os.Remove(s.copyPath(key)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := syncDir(filepath.Join(s.dir, copyDir)); err != nil { // or a power cut would bring them back
		return err
	}
	return s.update(func(b *bolt.Bucket) (err error) {
		for _, key := range keys {
			err = cmp.Or(err, b.Delete([]byte(key)))
		}
		return err
	})
}

func (s *Store) copyPath(key string) string { return filepath.Join(s.dir, copyDir, key) }

// writeCopy may fail: the record is safe already, and the next start writes the copy.
func (s *Store) writeCopy(key string, sealed []byte) {
	_ = s.writeFile(s.copyPath(key), false, func(w io.Writer) error {
		_, err := w.Write(sealed)
		return err
	})
}

func (s *Store) update(change func(*bolt.Bucket) error) error {
	return classify(guarded(func() error {
		return s.db.Update(func(tx *bolt.Tx) error {
			b, err := tx.CreateBucketIfNotExists(bucket)
			if err != nil {
				return err
			}
			return change(b)
		})
	}))
}

// guarded turns the panics and faults with which bbolt meets a damaged file into errors.
func guarded(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("bbolt failed: %v", r)
		}
	}()
	return f()
}

// readDB returns what it could read of the database, also with an error.
func readDB(path string) (map[string][]byte, error) {
	sealed := map[string][]byte{}
	return sealed, guarded(func() error {
		db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second, ReadOnly: true})
		if err != nil {
			return err
		}
		defer db.Close()
		return db.View(func(tx *bolt.Tx) error {
			return tx.Bucket(bucket).ForEach(func(key, value []byte) error {
				if len(key) > 255 || len(value) > 1<<28 || !keySyntax.Match(key) {
					return errors.New("a record's key or length is wrong")
				}
				sealed[string(key)] = bytes.Clone(value)
				return nil
			})
		})
	})
}

// renewDB replaces the database by a new one. That compacts it, and drops any damage in the
// parts that reading does not touch, such as its list of free pages.
func (s *Store) renewDB(path string, records map[string][]byte) (err error) {
	os.Remove(path + tempSuffix)
	if s.db, err = bolt.Open(path+tempSuffix, 0o600, nil); err != nil {
		return classify(err)
	}
	err = s.update(func(b *bolt.Bucket) (err error) {
		for _, key := range slices.Sorted(maps.Keys(records)) {
			err = cmp.Or(err, b.Put([]byte(key), records[key]))
		}
		return err
	})
	if err == nil {
		err = classify(os.Rename(path+tempSuffix, path))
	}
	if err != nil {
		s.db.Close()
		os.Remove(path + tempSuffix)
	}
	return err
}

// loadRecords takes the newer intact copy of each record, and mends the other.
func (s *Store) loadRecords(found *Contents) error {
	path := filepath.Join(s.dir, dbFile)
	salvaged, dbErr := readDB(path)
	switch {
	case errors.Is(dbErr, bolterrors.ErrTimeout):
		return errInUse
	case errors.Is(dbErr, fs.ErrPermission):
		return dbErr
	case dbErr != nil && !errors.Is(dbErr, fs.ErrNotExist):
		found.Damage = append(found.Damage, &DamagedError{dbFile, fmt.Errorf("%w; it is rebuilt from the copies", dbErr)})
	}
	files, err := os.ReadDir(filepath.Join(s.dir, copyDir))
	if err != nil {
		return err
	}
	copies, all := map[string][]byte{}, maps.Clone(salvaged)
	for _, f := range files {
		if key := f.Name(); strings.HasSuffix(key, tempSuffix) {
			os.Remove(s.copyPath(key))
		} else {
			copies[key], _ = os.ReadFile(s.copyPath(key)) // unreadable counts as damaged
			all[key] = nil
		}
	}
	intact := map[string][]byte{}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		var newest uint64
		var best, value []byte
		var fault error
		for file, sealed := range map[string][]byte{dbFile: salvaged[key], filepath.Join(copyDir, key): copies[key]} {
			if serial, v, err := unsealRecord(key, sealed); err == nil && serial > newest {
				newest, best, value = serial, sealed, v
			} else if err != nil && sealed != nil {
				fault = &DamagedError{file, fmt.Errorf("the record %s: %w", key, err)}
				found.Damage = append(found.Damage, fault)
			}
		}
		if best == nil {
			found.Records = append(found.Records, Record{Key: key, Err: cmp.Or[error](fault, &DamagedError{filepath.Join(copyDir, key), errors.New("it cannot be read")})})
			continue
		}
		found.Records = append(found.Records, Record{Key: key, Value: value})
		s.serial.Store(max(s.serial.Load(), newest))
		if !bytes.Equal(copies[key], best) {
			s.writeCopy(key, best)
		}
		intact[key] = best
	}
	if err = s.renewDB(path, intact); errors.Is(err, ErrDiskFull) && dbErr == nil { // deleting must stay possible
		s.db, err = bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second})
	}
	return err
}
