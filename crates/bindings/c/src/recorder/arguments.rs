//! A call's raw arguments, read by name.

use std::rc::Rc;

use tutti_io::File;
use tutti_journal::routine::{Description, Form, Kind as Parameter, MAX_PARAMETERS, Name, Row};
use tutti_journal::{Data, Routine};
use tutti_objects::{Comm, Datatype, Errhandler, Group, Message, Op, Request, Session};
use tutti_rma::Window;

use crate::args::Callback;
use crate::handle::{Handle, InfoCell, Kind, Shared};
use crate::state::Mpi;

/// An argument's type. Integers keep their signs.
pub trait Word: Copy {
    fn to_word(self) -> u64;
    fn from_word(word: u64) -> Self;
}

macro_rules! words {
    ($([$($generics:tt)*] $type:ty, |$value:ident| $to:expr, |$word:ident| $from:expr;)*) => {$(
        impl<$($generics)*> Word for $type {
            #[inline(always)]
            fn to_word(self) -> u64 {
                let $value = self;
                $to
            }

            #[inline(always)]
            fn from_word($word: u64) -> Self {
                $from
            }
        }
    )*};
}

words! {
    [] i32, |it| it as u64, |word| word as Self;
    [] i64, |it| it as u64, |word| word as Self;
    [] u32, |it| it.into(), |word| word as Self;
    [] usize, |it| it as u64, |word| word as Self;
    [T] *mut T, |it| it as u64, |word| word as Self;
    [] Callback, |it| it.0 as u64, |word| Self(word as usize);
    [K: Kind<Raw: Word>] Handle<K>, |it| it.raw().to_word(), |word| Self::from_raw(Word::from_word(word));
}

#[cfg(openmpi)]
words! {
    [] crate::openmpi::Address, |it| it.0 as u64, |word| Self(word as _);
}

/// Its methods need the lock, and give `None` for what is missing or wrong.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub mpi: &'static Mpi,
    pub routine: Routine,
    description: &'static Description,
    pub words: &'a [u64; MAX_PARAMETERS],
}

impl<'a> Arguments<'a> {
    /// # Safety
    /// Each pointer is null or as the standard requires, wherever the standard has the call follow it.
    #[inline(always)]
    pub unsafe fn new(mpi: &'static Mpi, routine: Routine, words: &'a [u64; MAX_PARAMETERS]) -> Self {
        Self { mpi, routine, description: routine.description(), words }
    }

    #[inline(always)]
    pub fn row(&self) -> Row {
        self.description.row
    }

    #[inline(always)]
    pub fn form(&self) -> Form {
        self.description.form
    }

    #[inline(always)]
    pub fn place(&self, name: Name) -> Option<usize> {
        self.description.names.iter().position(|&it| it == name)
    }

    #[inline(always)]
    pub fn has(&self, name: Name) -> bool {
        self.place(name).is_some()
    }

    /// The kind and name of each parameter.
    pub fn parameters(&self) -> impl Iterator<Item = (Parameter, Name)> + Clone + use<> {
        self.description.kinds.into_iter().zip(self.description.names)
    }

    /// The name of the first parameter of a kind.
    pub fn first(&self, kind: Parameter) -> Option<Name> {
        Some(self.description.names[self.description.kinds.iter().position(|&it| it == kind)?])
    }

    /// 0 if there is none.
    #[inline(always)]
    pub fn word(&self, name: Name) -> u64 {
        self.place(name).map_or(0, |place| self.words[place])
    }

    #[inline(always)]
    pub fn int(&self, name: Name) -> i64 {
        self.word(name) as i64
    }

    /// A rank or tag, unless it is negative, as the standard's special values are.
    pub fn non_negative(&self, name: Name) -> Option<u32> {
        self.int(name).try_into().ok()
    }

    #[inline(always)]
    pub fn handle<K: Kind<Raw: Word>>(&self, name: Name) -> Handle<K> {
        Word::from_word(self.word(name))
    }

    #[inline(always)]
    pub fn object<K: Shared<Raw: Word>>(&self, name: Name) -> Option<Rc<K>> {
        self.mpi.find(self.handle(name))
    }

    #[inline(always)]
    pub fn is_in_place(&self, buffer: Name) -> bool {
        self.word(buffer) as usize == abi::MPI_IN_PLACE
    }

    /// Whether the call, which has returned, is a poll that found nothing.
    pub fn found_nothing(&self) -> bool {
        self.element::<i32>(Name::Flag, 0) == Some(0)
    }

    /// An element of an array, or with `index` 0 what a pointer points to.
    pub fn element<T: Copy>(&self, name: Name, index: usize) -> Option<T> {
        self.read(self.word(name), index)
    }

    /// `array` is one of the words.
    #[inline(always)]
    fn read<T: Copy>(&self, array: u64, index: usize) -> Option<T> {
        let array = <*mut T>::from_word(array);
        // SAFETY: the maker vouches for the pointer, and callers keep to the lengths that the standard gives.
        (!array.is_null()).then(|| unsafe { array.add(index).read_unaligned() })
    }

    /// An element of an array of counts or displacements.
    pub fn integer(&self, name: Name, index: usize) -> Option<i64> {
        self.integers(name)(index)
    }

    /// The same for many, with one look for the array.
    #[inline(always)]
    pub fn integers(&self, name: Name) -> impl Fn(usize) -> Option<i64> {
        let (array, kind) = self.place(name).map(|it| (self.words[it], self.description.kinds[it])).unzip();
        let (array, is_wide) = (array.unwrap_or(0), self.description.large || kind == Some(Parameter::Aints));
        move |index| {
            if is_wide { self.read(array, index) } else { self.read::<i32>(array, index).map(i64::from) }
        }
    }

    /// The handle that a pointer points to, unless that is the null one.
    pub fn pointee<K: Kind>(&self, name: Name) -> Option<u32> {
        self.element::<Handle<K>>(name, 0).filter(|handle| !handle.is_null()).map(Handle::bits)
    }

    /// The requests, message or object that the call acts on, and may set to null.
    pub fn consumed(&self) -> Vec<u32> {
        if self.has(Name::ArrayOfRequests) {
            let count = self.int(Name::Count).max(self.int(Name::Incount)).max(0) as usize;
            let request = |index| self.element::<Handle<Request>>(Name::ArrayOfRequests, index);
            return (0..count).map_while(request).map(Handle::bits).collect();
        }
        let pointee = |(kind, name)| match kind {
            Parameter::Request => Some(self.handle::<Request>(name).bits()),
            Parameter::RequestIn | Parameter::RequestInout => self.pointee::<Request>(name),
            Parameter::MessageInout => self.pointee::<Message>(name),
            Parameter::CommInout => self.pointee::<Comm>(name),
            Parameter::DatatypeInout => self.pointee::<Datatype>(name),
            Parameter::WinInout => self.pointee::<Window>(name),
            Parameter::FileInout => self.pointee::<File>(name),
            Parameter::GroupInout => self.pointee::<Group>(name),
            Parameter::OpInout => self.pointee::<Op>(name),
            Parameter::InfoInout => self.pointee::<InfoCell>(name),
            Parameter::ErrhandlerInout => self.pointee::<Errhandler>(name),
            Parameter::SessionInout => self.pointee::<Session>(name),
            Parameter::KeyvalInout => self.element(name, 0),
            _ => None,
        };
        self.parameters().filter_map(pointee).collect()
    }

    /// The buffer that three parameters give.
    #[inline(always)]
    pub fn data(&self, [buffer, count, datatype]: [Name; 3]) -> Option<Data> {
        self.elements(self.word(buffer), self.int(count), self.handle(datatype))
    }

    #[inline(always)]
    pub fn elements(&self, address: u64, count: i64, datatype: Handle<Datatype>) -> Option<Data> {
        let Some(count) = usize::try_from(count).ok().filter(|&count| count > 0) else {
            return (count == 0).then(Data::default);
        };
        let bytes = self.mpi.datatypes.borrow().get(datatype.bits())?.packed_len(count).ok()? as u64;
        Some(Data { address, count: count as u64, datatype: datatype.bits(), bytes })
    }

    /// The name of the argument `op`, if there is one.
    pub fn operation(&self) -> Option<String> {
        let name = match &*self.object::<Op>(Name::Op)? {
            Op::Predefined(operation) => operation.name(),
            Op::User { commutative: true, .. } => "a user's commutative operation",
            Op::User { .. } => "a user's noncommutative operation",
        };
        Some(name.into())
    }
}
